name: credentials
secrets:
  pasted: hunter2-pasted
  scoped: { hosts: ["https://example.com/"] }
steps:
  - id: a
    http.get:
      url: https://example.com
      headers:
        X-Api-Key: hunter2-key
  - id: b
    http.get:
      url: https://example.com
      auth: { basic: { user: me, password: hunter2-password } }
  - id: c
    http.post:
      url: https://example.com
      auth:
        bearer: ${{ steps.b.body.token }}
      sign: { hmac: sha256, key: hunter2-signing, header: x signature }
