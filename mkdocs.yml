site_name: ogive
site_description: Neural networks as a statistician's tool
use_directory_urls: false
theme:
  name: readthedocs
  highlightjs: false
  navigation_depth: 2
validation:
  anchors: warn
  omitted_files: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [python]
          options:
            docstring_style: numpy
            docstring_options: { warnings: false }
            docstring_section_style: list
            filters: ["!^_"]
            inherited_members: true
            show_bases: false
            show_if_no_docstring: true
            show_root_heading: true
            show_source: false
nav:
  - Getting started: index.md
  - Jobs:
      - tables.md
      - validation.md
      - reports.md
      - intervals.md
      - radial.md
      - dynamics.md
      - soft-sensors.md
      - forecasts.md
      - hybrid.md
      - comparing.md
      - shipping.md
      - dask.md
  - Models:
      - committee.md
      - networks.md
      - methods.md
  - Reference:
      - api.md
      - glossary.md
      - coming-from.md
      - embedding.md
      - format.md
      - performance.md
      - architecture.md
