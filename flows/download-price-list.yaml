name: download-price-list
description: Signs in with a password and a one-time code, then downloads a file.
inputs:
  shop: { type: string, default: "http://127.0.0.1:8477" }
secrets:
  shop_password: { hosts: [127.0.0.1] }
  shop_totp: { hosts: [127.0.0.1] }
steps:
  - id: sign_in
    mode: write
    login: true
    browser:
      - goto: ${{ inputs.shop }}/account
      - fill: { target: { label: Password }, value: "${{ secrets.shop_password }}" }
      - fill: { target: { label: One-time code }, value: "${{ secrets.shop_totp.totp }}" }
      - click: { role: button, name: Sign in }
      - wait: { text: Price list }
  - id: fetch
    mode: read
    browser:
      - download: { target: { role: link, name: Price list }, path: out/prices.csv }
output: steps.fetch.results[0]
