site_name: uncertainty-guard
theme: readthedocs
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn
markdown_extensions:
  - toc:
      permalink: true
nav:
  - First steps: index.md
  - RAG and chains: rag.md
  - Claims and witnesses: claims.md
  - Mending and streaming a reply: mending.md
  - Agents, tools and streams: agents.md
  - How calls and programs are compared: calls.md
  - Peers and methods: choosing.md
  - Similarities: similarities.md
  - When it fails: limits.md
  - Evaluation and calibration: evaluation.md
  - Fitted scores, trimmed replies and segments: certificates.md
  - Deployment and sizing: deployment.md
  - The proxy guardrail: proxy.md
  - Detection figures: detection.md
  - Speed and cost: speed.md
  - API and commands: api.md
  - Methods for whole answers: methods.md
  - The log: log-format.md
  - The policy file: policy-format.md
  - Glossary: glossary.md
  - Architecture: architecture.md
