# No dates, so no out-of-time evidence.
data: taiwan_credit.parquet
target: default.payment.next.month
id_column: ID
miss_cost: 3
categorical: [SEX, EDUCATION, MARRIAGE]
