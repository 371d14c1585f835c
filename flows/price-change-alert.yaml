name: price-change-alert
description: Alerts only when a price differs from the one that the last run saw.
inputs:
  shop: { type: string, default: "http://127.0.0.1:8477" }
  product: { type: integer, default: 1 }
secrets:
  webhook_token: {}
steps:
  - id: product
    http.get: ${{ inputs.shop }}/api/products/${{ inputs.product }}
  - id: last
    fs.read:
      path: out/price-${{ inputs.product }}.json
      as: json
      default: { price_cents: null }
  - id: changed
    transform: steps.product.body.price_cents != steps.last.price_cents
  - id: alert
    when: steps.changed and steps.last.price_cents != null
    http.post:
      url: ${{ inputs.shop }}/hook
      auth:
        bearer: ${{ secrets.webhook_token }}
      json:
        product: ${{ steps.product.body.name }}
        was: ${{ steps.last.price_cents }}
        now: ${{ steps.product.body.price_cents }}
  # After the alert, so that a run that fails in between loses none.
  - id: remember
    when: steps.changed
    fs.write:
      path: out/price-${{ inputs.product }}.json
      json:
        price_cents: ${{ steps.product.body.price_cents }}
output:
  alerted: steps.alert != null
  price_cents: steps.product.body.price_cents
