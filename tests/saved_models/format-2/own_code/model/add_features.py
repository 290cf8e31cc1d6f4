def add_features(table):
    return table.assign(web_lead=(table["channel"] == "web") * 1.5 + table["lead"].clip(upper=200) / 25)
