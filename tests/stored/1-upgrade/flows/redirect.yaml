name: redirect
steps:
  - { id: moved, http.post: { url: http://shop.test/moved, status: [200, 303] } }
  - { id: gate, fs.read: gate.txt }
output: steps.moved.status
