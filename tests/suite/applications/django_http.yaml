name: enter
inputs:
  site: { type: string }
  hooks: { type: string }
secrets:
  password: {}
steps:
  - id: records
    fs.read: records.json
  - id: login_page
    http.get: ${{ inputs.site }}/admin/
  - id: login_form
    extract:
      from: steps.login_page.body
      fields:
        token: { css: "[name=csrfmiddlewaretoken]", attr: value }
  - id: login
    login: true
    http.post:
      url: ${{ steps.login_page.url }}
      form:
        csrfmiddlewaretoken: ${{ steps.login_form.token }}
        username: clerk
        password: ${{ secrets.password }}
  - id: each
    for_each:
      over: steps.records
      output: loop.index
      steps:
        - id: before_form
          http.get: ${{ inputs.hooks }}/before-form/${{ loop.index }}
        - id: suppliers
          http.get:
            url: ${{ inputs.site }}/admin/autocomplete/
            query: { app_label: auth, model_name: invoice, field_name: supplier, term: "${{ item.choice }}" }
        - id: page
          http.get: ${{ inputs.site }}/admin/auth/invoice/add/
        - id: form
          extract:
            from: steps.page.body
            fields:
              token: { css: "#invoice_form [name=csrfmiddlewaretoken]", attr: value }
        - id: before_submit
          http.get: ${{ inputs.hooks }}/before-submit/${{ loop.index }}
        - id: submit
          http.post:
            url: ${{ inputs.site }}/admin/auth/invoice/add/
            multipart:
              csrfmiddlewaretoken: ${{ steps.form.token }}
              title: ${{ item.title }}
              supplier: ${{ steps.suppliers.body.results[] | select(.text == item.choice) | .id }}
              amount: ${{ item.amount }}
              scan: { file: "${{ item.file }}" }
              # This redirects to the form itself, so a later `?next=` names the URL of the POST.
              _addanother: "1"
