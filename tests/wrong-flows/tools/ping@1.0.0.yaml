name: ping
version: 1.0.0
steps:
  - { id: a, tool: pong@1.0.0 }
