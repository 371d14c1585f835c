name: errors
secrets:
  key: {}
steps:
  - id: data
    transform: >-
      {count: 3, text: "soon", nothing: null, list: [1, 2], object: {price: 1},
       page: "<ul><li><b>1</b></li><li>2</li></ul>", xml: "<?xml version=\"1.0\"?><a><b></a>"}
  - id: http_status
    on_error: continue
    http.get: "http://shop.test/missing"
  - id: network
    on_error: continue
    http.get: "http://shop.test/drop"
  - id: model_not_json
    on_error: continue
    ai: {"prompt": "text", "schema": {"type": "object"}}
  - id: model_mismatch
    on_error: continue
    ai: {"prompt": "object", "schema": {"type": "object", "properties": {"n": {"type": "string"}}}}
  - id: model_status
    on_error: continue
    ai: {"prompt": "refuse"}
  - id: expected_boolean
    on_error: continue
    when: "steps.data.count"
    transform: "1"
  - id: expected_integer
    on_error: continue
    repeat: {"max": "${{ steps.data.text }}", "steps": [{"id": "a", "transform": "1"}]}
  - id: expected_list
    on_error: continue
    for_each: {"over": "steps.data.object", "steps": [{"id": "b", "transform": "1"}]}
  - id: expected_object
    on_error: continue
    http.get: {"url": "http://shop.test/", "query": "${{ steps.data.list }}"}
  - id: expected_scalar
    on_error: continue
    http.get: "http://shop.test/${{ steps.data.nothing }}"
  - id: expected_markup
    on_error: continue
    extract: {"from": "steps.data.count", "fields": {"a": "b"}}
  - id: duration
    on_error: continue
    sleep: "${{ steps.data.text }}"
  - id: tool_input
    on_error: continue
    tool: "quote@1.0.0"
    with: {"count": "${{ steps.data.text }}"}
  - id: url_path
    on_error: continue
    http.get: "http://shop.test${{ \"/a\" }}"
  - id: url_dots
    on_error: continue
    http.get: "http://shop.test/a/${{ \"..\" }}/b"
  - id: assert_plain
    on_error: continue
    assert: "steps.data.count > 5"
  - id: assert_message
    on_error: continue
    assert: "steps.data.count == 4"
    message: "bad order; total is ${{ steps.data.count }}"
  - id: upload_secret
    on_error: continue
    http.post: {"url": "http://shop.test/", "multipart": {"f": {"file": "data/secret.txt"}}}
  - id: read_secret
    on_error: continue
    fs.read: "data/secret.txt"
  - id: overwrite_secret
    on_error: continue
    fs.write: {"path": "data/secret.txt", "text": "x"}
  - id: no_file
    on_error: continue
    fs.read: "data/none.txt"
  - id: bad_json
    on_error: continue
    fs.read: "data/bad.json"
  - id: bad_yaml
    on_error: continue
    fs.read: "data/bad.yaml"
  - id: short_csv
    on_error: continue
    fs.read: "data/short.csv"
  - id: twice_csv
    on_error: continue
    fs.read: "data/twice.csv"
  - id: csv_row
    on_error: continue
    fs.write: {"path": "out/a.csv", "csv": "${{ steps.data.list }}"}
  - id: item_limit
    on_error: continue
    for_each: {"over": "[range(21)]", "steps": [{"id": "c", "transform": "1"}]}
  - id: round_limit
    on_error: continue
    repeat: {"max": "${{ 21 }}", "steps": [{"id": "d", "transform": "1"}]}
  - id: parallel_limit
    on_error: continue
    for_each: {"over": "[1]", "parallel": "${{ 5 }}", "steps": [{"id": "e", "transform": "1"}]}
  - id: until
    on_error: continue
    repeat: {"max": 2, "until": "steps.f == 2", "steps": [{"id": "f", "transform": "1"}]}
  - id: items
    on_error: continue
    for_each: {"over": "steps.data.list", "max_failures": 2, "steps": [{"id": "g", "transform": "1"}], "output": "item / 0"}
  - id: no_match
    on_error: continue
    extract: {"from": "steps.data.page", "fields": {"a": ".price"}}
  - id: nested_match
    on_error: continue
    extract: {"from": "steps.data.page", "fields": {"rows": {"css": "li", "all": true, "fields": {"b": "b"}}}}
  - id: no_attribute
    on_error: continue
    extract: {"from": "steps.data.page", "fields": {"a": {"css": "li", "attr": "href"}}}
  - id: bad_selector
    on_error: continue
    extract: {"from": "steps.data.page", "fields": {"a": "${{ \"//li\" }}"}}
  - id: bad_xml
    on_error: continue
    extract: {"from": "steps.data.xml", "fields": {"a": "a"}}
  - id: missing_key
    on_error: continue
    assert: "steps.data.object.total == 1"
  - id: misspelled
    on_error: continue
    assert: "steps.data.object.prise == 1"
  - id: null_key
    on_error: continue
    assert: "steps.data.nothing.a == 1"
  - id: missing_index
    on_error: continue
    assert: "steps.data.list[7] == 1"
  - id: number
    on_error: continue
    transform: "steps.data.text | tonumber"
  - id: locale_number
    on_error: continue
    transform: "steps.data.text | parse_number(\"de\")"
  - id: locale
    on_error: continue
    transform: "\"1\" | parse_number(\"xx\")"
  - id: base_url
    on_error: continue
    transform: "\"a\" | resolve_url(\"b\")"
  - id: json_text
    on_error: continue
    transform: "steps.data.text | fromjson"
  - id: base64
    on_error: continue
    transform: "\"*\" | @base64d"
  - id: regex_flag
    on_error: continue
    transform: "\"a\" | test(\"a\"; \"q\")"
  - id: regex
    on_error: continue
    transform: "\"a\" | test(\"(\")"
  - id: time
    on_error: continue
    transform: "steps.data.text | fromdateiso8601"
  - id: time_format
    on_error: continue
    transform: "steps.data.text | strptime(\"%Y\")"
  - id: time_range
    on_error: continue
    transform: "1e30 | todate"
  - id: contains
    on_error: continue
    transform: "1 | contains(\"a\")"
  - id: has
    on_error: continue
    transform: "1 | has(\"a\")"
  - id: length
    on_error: continue
    transform: "true | length"
  - id: entry
    on_error: continue
    transform: "[{\"value\": 1}] | from_entries"
  - id: zero
    on_error: continue
    transform: "steps.data.count / 0"
  - id: compare
    on_error: continue
    transform: "steps.data.count < \"4\""
  - id: numerals
    on_error: continue
    transform: "\"10\" < \"9\""
  - id: raised
    on_error: continue
    transform: "error(\"stop; now\")"
  - id: raised_value
    on_error: continue
    transform: "error({\"a\": 1})"
  - id: jaq
    on_error: continue
    transform: "{} + 1"
  - id: no_value
    on_error: continue
    transform: "empty"
  - id: several
    on_error: continue
    transform: "1, 2"
  - id: infinite
    on_error: continue
    transform: "[infinite]"
  - id: work
    on_error: continue
    transform: "[range(1e9)] | length"
  - id: size
    on_error: continue
    transform: "\"x\" * 2000000"
  - id: digits
    on_error: continue
    transform: "reduce range(20) as $i (10; . * .)"
  # The request contains every message.
  - id: report
    http.post: { url: "http://shop.test/report", json: "${{ steps | del(.data, .read_secret) }}" }
  - id: last
    assert: steps.report.status == 201
