# The city hotel of the public hotel bookings: learn from arrivals before 27 April 2017 and score the rest.
data: hotel_bookings
where: {hotel: City Hotel}
target: is_canceled
date_column: [arrival_date_year, arrival_date_month, arrival_date_day_of_month]
score_from: 2017-04-27

# Probably filled in or corrected at check-in.
late_columns: [assigned_room_type, country, required_car_parking_spaces, booking_changes]

derived:
  guests: {sum: [adults, children, babies]}
  nights: {sum: [stays_in_weekend_nights, stays_in_week_nights]}
  cost: {product: [adr, nights]}
  got_room: {equal: [reserved_room_type, assigned_room_type]}
  booked_on: {days_before: [arrival, lead_time]}
  party_size: {count: [arrival, booked_on, agent]}
  compatriots: {count: [arrival, booked_on, agent, country]}
  compatriot_share: {ratio: [compatriots, party_size]}
  twin_bookings: {count: [arrival, booked_on, agent, country, adr, nights]}
