# LendingClub loans of 2007 to 2011. Nothing is excluded by hand: the screen must find what postdates a loan.
data: lending_club.parquet
target: loan_status
positive_label: [Charged Off, "Does not meet the credit policy. Status:Charged Off"]
negative_label: [Fully Paid, "Does not meet the credit policy. Status:Fully Paid"]
date_column: issue_d
exposure_column: funded_amnt
segment_columns: [term, home_ownership]
primary_metric: roc_auc
false_alarm_cost: 0.15
miss_cost: 0.55

# Learn from loans before 2011 and judge on its second half. These loans ran for three or five years, longer than the
# table's history, so a true label delay would leave nothing to learn from. This one is too short, and flatters.
out_of_time_from: 2011-07-01
label_delay_days: 181
observed_until: 2017-01-01
horizon: The whole term of the loan, 36 or 60 months.
maturity_definition: Every loan in the table has been paid off or charged off.
