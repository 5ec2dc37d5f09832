"""The proxy's calls that need no check. Any other, a new one too, is checked or refused."""

_WITHOUT_A_REPLY = {
    "vectors": """
        embedding aembedding embeddings rerank arerank asearch aingest vector_store_search
        avector_store_create avector_store_delete avector_store_list avector_store_retrieve
        avector_store_search avector_store_update avector_store_file_content
        avector_store_file_create avector_store_file_delete avector_store_file_list
        avector_store_file_retrieve avector_store_file_update
    """,
    "media": """
        image_generation aimage_generation aimage_edit aspeech transcription atranscription aocr
        avideo_content avideo_create_character avideo_edit avideo_extension avideo_generation
        avideo_get_character avideo_list avideo_remix avideo_status
    """,
    "tools": "moderation amoderation apply_guardrail call_mcp_tool list_mcp_tools",
    "files": """
        acreate_file afile_content afile_delete afile_list afile_retrieve acreate_container
        adelete_container alist_containers aretrieve_container aupload_container_file
        alist_container_files aretrieve_container_file adelete_container_file
        aretrieve_container_file_content
    """,
    "definitions": """
        acreate_skill adelete_skill aget_skill alist_skills acreate_agent adelete_agent aget_agent
        alist_agent_versions alist_agents acreate_eval acancel_eval adelete_eval aget_eval
        alist_evals aupdate_eval acreate_fine_tuning_job
    """,
    "work that has begun": """
        acancel_batch alist_batches aretrieve_batch acancel_fine_tuning_job alist_fine_tuning_jobs
        aretrieve_fine_tuning_job acancel_responses adelete_responses aget_responses
        alist_input_items acancel_interaction adelete_interaction aget_interaction acancel_run
        adelete_run aget_run alist_runs
    """,
}

CHAT = frozenset({"completion", "acompletion"})
PASSED = frozenset(name for names in _WITHOUT_A_REPLY.values() for name in names.split())
