# All 492 frauds and a sample of the other payments, so every figure is weighted to the true prevalence.
scenario: fraud
data: card_fraud_sample.parquet
target: Class
exclude: [Time]
true_prevalence: 0.00172
capacity_share: 0.005
miss_cost: 50
