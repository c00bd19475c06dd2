  - name: shop-payments
    topics: [shop-payments]
    format: json
    outputs: [{table: shop_payments}]
    quality:
      window: 5s
      max_age: 1m
      profile: {distinct: [customer_id], top: [method, country], quantiles: [amount], group_by: [method]}
      rules:
        - {name: positive_amount, expect: record.amount > 0.0, on_fail: dead-letter}
        - {name: has_country, expect: has(record.country)}

checks:
  - name: checkouts_paid
    window: 5s
    results: [{topic: weir-results}]
    accuracy:
      source: {topic: shop-checkouts, format: json, key: [checkout_id]}
      target: {topic: shop-payments, format: json, key: [checkout_id]}
      within: 1s
      min_matched: 0.9
  - name: takings
    window: 5s
    results: [{topic: weir-results}]
    sql:
      source: {topic: shop-payments, format: json}
      query: select count(*) as payments, round(sum(amount), 2) as amount, round(max(amount), 2) as largest from source

results:
  - {topic: weir-results}
  - {table: weir_quality}

watch:
  - {group: billing, topics: [shop-payments], every: 2s}
