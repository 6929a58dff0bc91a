site_name: marginlab
site_dir: build/site
use_directory_urls: false  # so that the built manual opens from a folder
theme:
  name: readthedocs
  highlightjs: false  # it would be fetched from the network
extra_css: [style.css]
exclude_docs: |
  hooks.py
  __pycache__/
hooks: [docs/hooks.py]
markdown_extensions:
  - tables
  - pymdownx.superfences
  - pymdownx.highlight: { noclasses: true }
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [build/typing]
          options:
            show_source: false
            show_root_heading: true
            show_bases: false
            heading_level: 3
            merge_init_into_class: true
            separate_signature: true
            filters: ["!^_[^_]", "!^__getattr__$"]
            docstring_options: { returns_multiple_items: false }
nav:
  - Start: index.md
  - Guides:
      - Write a paper's comparison: paper.md
      - Rank a method among published ones: leaderboard.md
      - Gate a repository: gate.md
      - Teach a class: teach.md
  - Studies:
      - Settings: studies.md
      - Comparing methods: methods.md
      - Results and verdicts: results.md
      - Scaling laws and forecasts: cost.md
      - Regression tracking: tracking.md
      - Long sweeps and clusters: clusters.md
  - Models:
      - A table, from fit to score: tables.md
      - Moving from scikit-learn: scikit-learn.md
      - Solvers: solvers.md
      - Kernels: kernels.md
      - The certificate: certificate.md
      - Speed: speed.md
  - Reference:
      - Formats and limits: formats.md
      - Other books' notation: notation.md
      - Architecture and extending: extending.md
      - API: api.md
  - Lessons:
      - lessons/notation.md
      - lessons/1-kernel-trick.md
      - lessons/2-kernel-ridge.md
      - lessons/3-maximum-margin.md
      - lessons/4-soft-margin.md
      - lessons/5-gaussian-kernel.md
      - lessons/6-inside-smo.md
      - lessons/7-what-it-costs.md
      - lessons/8-beyond-vectors.md
      - lessons/9-approximations.md
