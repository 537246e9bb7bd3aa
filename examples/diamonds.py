"""Predict the prices of diamonds: python diamonds.py [output folder].

The data is ggplot2's (Hadley Wickham), as the plotnine package ships it.
"""

import sys
from pathlib import Path

import numpy as np
from plotnine.data import diamonds
from sklearn.linear_model import LinearRegression
from sklearn.metrics import r2_score, root_mean_squared_error
from sklearn.model_selection import train_test_split

import hornbeam as xgb

folder = Path(sys.argv[1] if len(sys.argv) > 1 else ".")
folder.mkdir(parents=True, exist_ok=True)

# Cut, colour and clarity are ordered grades, so their codes serve as numbers.
grades = {name: diamonds[name].cat.codes for name in ["cut", "color", "clarity"]}
table = diamonds.drop(columns="price").assign(**grades)
names = list(table.columns)
X_train, X_test, y_train, y_test = train_test_split(
    table.to_numpy(float), diamonds["price"].to_numpy(), test_size=0.2, random_state=0
)

dtrain = xgb.DMatrix(X_train, label=y_train, feature_names=names)
dtest = xgb.DMatrix(X_test, label=y_test, feature_names=names)
params = {"objective": "reg:squarederror", "max_depth": 6, "eta": 0.1}
booster = xgb.train(
    params, dtrain, 200, evals=[(dtrain, "train"), (dtest, "test")], verbose_eval=50
)
booster.save_model(folder / "diamonds.json")
predicted = booster.predict(dtest)

loaded = xgb.Booster(model_file=folder / "diamonds.json")
print("\nThe loaded model predicts the same:", np.array_equal(loaded.predict(dtest), predicted))

linear = LinearRegression().fit(X_train, y_train).predict(X_test)
for name, prices in [("hornbeam", predicted), ("linear regression", linear)]:
    rmse, r2 = root_mean_squared_error(y_test, prices), r2_score(y_test, prices)
    print(f"{name:>17}: test RMSE ${rmse:,.0f}, R² {r2:.3f}")

axes = xgb.plot_importance(loaded, importance_type="total_gain", values_format="{v:.2g}")
axes.figure.savefig(folder / "importance.png", dpi=120)
print(f"\nWrote {folder / 'diamonds.json'} and {folder / 'importance.png'}")
