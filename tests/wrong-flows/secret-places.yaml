name: secret-places
secrets:
  token: {}
steps:
  - id: a
    transform: secrets.token
  - id: b
    fs.write: { path: out/token.txt, text: "${{ secrets.token }}" }
  - id: c
    http.get:
      url: https://example.com/${{ secrets.token | ascii_upcase }}
      save: out/${{ secrets.token }}
  - id: login
    mode: read
    http.post: https://example.com/${{ secrets.session }}
    secrets:
      session: .body.session
      computed: .body | keys
      rootless: .access_token
