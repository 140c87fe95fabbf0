site_name: edgebf
site_description: Neural transmit beamforming for phased arrays on LEO links
site_dir: build/site
use_directory_urls: false # so that its pages also open from a folder; search needs a server
theme:
  name: readthedocs
  highlightjs: false # it would load from another host
  navigation_depth: 3
extra_css: [site.css]
hooks: [manual/changelog.py]
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn
nav:
  - Start:
      - Overview: index.md
      - install.md
      - tutorial.md
      - glossary.md
  - Describe a design:
      - scenario.md
      - orbits.md
      - hardware.md
      - power.md
      - chips.md
      - formats.md
  - Fly it and judge it:
      - tracking.md
      - report.md
      - feedback.md
  - Calibrate and trim:
      - calibration.md
      - calibration/calibration-optimise.md
      - calibration/envelope.md
      - calibration/factory.md
      - instruments.md
  - Ship it:
      - firmware.md
      - c.md
      - c-reference.md
      - pointing.md
      - fixed-point.md
  - Results and methods:
      - method.md
      - results/tracking.md
      - results/calibration.md
      - results/models.md
      - benchmarks.md
  - Companions:
      - companions.md
      - results/paper.md
      - results/companions.md
  - Reference:
      - Scenario keys: reference/scenario.md
      - reference/metrics.md
      - reference/commands.md
      - reference/python.md
      - Files and exit statuses: files.md
      - architecture.md
      - CHANGELOG.md
markdown_extensions:
  - pymdownx.highlight: { noclasses: true }
  - pymdownx.superfences
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            extensions: [manual/docstrings.py]
            docstring_style: null
            filters: ["!^_"]
            heading_level: 3
            members_order: source
            merge_init_into_class: true
            show_bases: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false
