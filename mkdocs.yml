# `make docs` builds the site into site/. CONTRIBUTING.md says how to add a page.
site_name: Tenon Lab
site_description: Isaac-Lab-style robot learning on MuJoCo and Warp

nav:
  - Start here: index.md
  - Tutorials:
      - From CAD to a rehearsed skill: tutorial-part.md
      - Your robot on rough ground: tutorial-robot.md
      - Your own task: tutorial-task.md
  - How-to:
      - Tasks: tasks.md
      - Your own terms: extending.md
      - From Isaac Lab: from-isaac-lab.md
      - Assembly:
          - assembly.md
          - own-parts.md
          - cad.md
          - cell.md
          - mates.md
          - success.md
          - realism.md
          - search.md
          - report.md
      - Other tasks:
          - locomotion.md
          - navigation.md
          - manipulation.md
      - Robots and scenes:
          - robots.md
          - urdf.md
          - motors.md
          - terrain.md
          - sensors.md
          - cameras.md
      - Learning:
          - training.md
          - randomization.md
          - distillation.md
          - datasets.md
          - libraries.md
          - viewing.md
          - diagnostics.md
      - Speed:
          - gpu.md
          - scaling.md
          - profiling.md
      - On a robot:
          - export.md
          - skill.md
          - rehearsal.md
          - deploy.md
  - Reference:
      - config.md
      - Stock terms at a glance: stock-terms.md
      - Writing terms:
          - Overview: reference/index.md
          - reference/env.md
          - reference/entity.md
          - reference/sensors.md
          - reference/components.md
          - reference/math.md
          - reference/terms.md
          - reference/types.md
      - formats.md
      - softdtw.md
  - Design and benchmarks:
      - architecture.md
      - contact.md
      - benchmarks.md

theme:
  name: material
  font: false # The theme's own would come from another host.
  features: [content.code.copy, navigation.footer, navigation.sections, search.highlight]
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
      primary: blue grey
    - media: "(prefers-color-scheme: dark)"
      scheme: slate
      primary: blue grey
extra_css: [media/site.css]

markdown_extensions:
  - md_in_html
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true, toc_depth: 4}

plugins:
  - search:
      # A dotted name is found by each of its parts.
      separator: '[\s\-,.:;!?=()\[\]{}"/]+'
      fields:
        tags: {boost: 10000} # Ten times a heading's. The default would bury every other result.
  - mkdocstrings:
      handlers:
        python:
          paths: [source]
          options:
            heading_level: 3
            separate_signature: true
            show_bases: false
            show_if_no_docstring: true
            show_labels: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false

hooks:
  - tools/docs/links.py
  - tools/docs/reference.py
  - tools/docs/searches.py

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

watch: [source/tenonlab]
