def add_features(frame):
    return frame.assign(shop_rows=frame.groupby("shop")["shop"].transform("size"))
