site_name: hedgerow
use_directory_urls: false # The site can then be read from disk.
strict: true
validation:
  anchors: warn
theme:
  name: material
  font: false
  features: [navigation.sections, content.code.copy]
markdown_extensions: [pymdownx.highlight, pymdownx.superfences, { toc: { permalink: true } }]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_options: { warnings: false }
            filters: ["!^_", "!^(assess_rows|set_fitted|with_novelty|note_shortfalls|known_as)$"]
            show_root_heading: true
            show_source: false
            show_bases: false
            inherited_members: true
nav:
  - Start:
      - The short path: index.md
      - Tutorial: tutorial.md
      - Glossary: glossary.md
      - pitfalls.md
  - Guides:
      [regression.md, choosing.md, validation.md, report.md, reasons.md, tools.md, time.md, tracking.md, deploy.md,
       dask.md, migrating.md]
  - Reference: [command.md, library.md, reference.md, metrics.md, files.md, model-file.md, limits.md]
  - Guarantees: [guarantees.md, proofs.md, audit.md]
  - Measurements: [default-forest.md, intervals.md, speed.md, proximity.md, local-clustering.md]
  - Contributing: [architecture.md]
