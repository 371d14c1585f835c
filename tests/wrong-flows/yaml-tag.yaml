name: yaml-tag
steps:
  - id: a
    when: !inputs.quiet
    transform: 1
