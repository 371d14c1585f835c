name: step-forms
steps:
  - transform: 1
  - id: no_kind
  - id: Two-Kinds
    transform: 1
    sleep: 1s
  - id: pure
    transform: 1
    retry: { attempts: 0 }
    on_error: contine
  - id: slow
    timeout: 30
    idempotent: yes
    http.get: https://example.com
  - just text
