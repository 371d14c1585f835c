name: missing
steps:
  - { id: order, http.post: http://shop.test/direct }
  - { id: coupon, transform: steps.order.body.coupon }
  - { id: gate, fs.read: gate.txt }
  - { id: confirm, http.post: http://shop.test/confirm }
