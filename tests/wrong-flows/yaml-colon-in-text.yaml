name: yaml-colon-in-text
steps:
  - id: a
    assert: true
    message: Expected: more
