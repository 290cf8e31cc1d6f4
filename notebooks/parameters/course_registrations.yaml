# Both files are looked for in the working folder, then in the data folder.
data: course_registrations_labelled.csv
score_data: course_registrations_to_score.csv
target: Dropped_Course
id_column: Client_ID
date_column: Course_Start_Date
score_column: Drop_Probability
late_columns: [Assigned_Lab_Config, Origin_Country, Physical_Course_Kits, Registration_Changes]
