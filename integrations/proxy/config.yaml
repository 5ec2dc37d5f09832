model_list:
  - model_name: assistant
    litellm_params: {model: openai/gpt-4o-mini, api_key: os.environ/OPENAI_API_KEY}
  - model_name: haiku
    litellm_params: {model: anthropic/claude-haiku-4-5, api_key: os.environ/ANTHROPIC_API_KEY}
  - model_name: strong
    litellm_params: {model: openai/gpt-4o, api_key: os.environ/OPENAI_API_KEY}

guardrails:
  - guardrail_name: uncertainty
    litellm_params:
      guardrail: uncertainty_guard.UncertaintyGuardrail
      mode: post_call
      uncertainty:
        peers: [haiku]
        escalate_to: strong
        log: checks.jsonl

general_settings:
  master_key: os.environ/LITELLM_MASTER_KEY
