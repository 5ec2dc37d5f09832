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
  - Jobs:
      - A RAG chain: rag.md
      - An agent that searches and acts: agents.md
      - Extraction: extraction.md
      - Answers with no sources: no-sources.md
      - From the first day to a certificate: rollout.md
  - Figures: figures.md
  - Reference:
      - API and commands: api.md
      - Judges and readers: judges.md
      - Routes and streams: routes.md
      - Peers and samples: peers.md
      - Calls and programs: calls.md
      - Models and licences: models.md
      - Labels and evaluation: evaluation.md
      - Certificates: certificates.md
      - File formats: formats.md
      - The proxy guardrail: proxy.md
      - Deployment and cost: deployment.md
      - Methods, thresholds and similarities: methods.md
      - Limits: limits.md
      - Glossary: glossary.md
      - Architecture: architecture.md
