name: notify
version: 1.0.0
capabilities: [net]
inputs:
  text: { type: string }
  count: { type: integer, default: 1 }
secrets:
  token: {}
steps:
  - id: post
    http.post:
      url: https://example.com/hook
      auth: { bearer: "${{ secrets.token }}" }
      body: ${{ inputs.text }}
