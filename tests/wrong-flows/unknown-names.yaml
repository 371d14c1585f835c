name: unknown-names
inputs:
  limit: { type: number }
secrets:
  webhook_token: {}
steps:
  - id: search
    transform: inputs.limt
  - id: tell
    when: steps.serch > 1
    http.post:
      url: https://example.com/hook
      headers:
        authorization: "Bearer ${{ secrets.webhook_tokn }}"
      json: "価格 \"${{ steps.serch }}\" ${{ inputs.webhook_token }}"
output: steps.nothing_like_it
