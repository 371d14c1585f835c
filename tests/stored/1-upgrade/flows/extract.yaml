name: extract
steps:
  - { id: page, http.get: http://shop.test/page }
  - id: read
    extract:
      from: steps.page.body
      fields:
        stock: p
        notes: { css: div, all: true, fields: { text: pre, author: em } }
  - { id: rows, http.get: http://shop.test/rows }
  - { id: cell, on_error: continue, extract: { from: steps.rows.body, fields: { text: td } } }
  - { id: first, http.post: { url: http://shop.test/first, json: "${{ steps.read }}" } }
  - { id: gate, fs.read: gate.txt }
  - { id: second, http.post: { url: http://shop.test/second, json: "${{ steps.read }}" } }
