# Online Retail II, forecast from 90 days before its end, so that the report can show what was delivered.
data: online_retail_ii
customer_column: Customer ID
date_column: InvoiceDate
quantity_column: Quantity
price_column: Price
order_column: Invoice
product_column: StockCode
currency: £
as_of: 2011-09-11
