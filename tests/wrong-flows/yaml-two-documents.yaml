name: yaml-two-documents
steps:
  - { id: a, transform: 1 }
---
name: second
