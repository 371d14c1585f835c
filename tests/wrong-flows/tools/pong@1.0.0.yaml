name: pong
version: 1.0.0
steps:
  - { id: a, tool: ping@1.0.0 }
