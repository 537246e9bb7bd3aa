"""Stack boosted trees with two other kinds of model: python stacking.py.

The data is the Wisconsin breast cancer set (Wolberg, Street and Mangasarian), as scikit-learn
ships it.
"""

from scipy.special import logit
from sklearn.datasets import load_breast_cancer
from sklearn.ensemble import StackingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from hornbeam import Classifier

X, y = load_breast_cancer(return_X_y=True, as_frame=True)
X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0, stratify=y)

# The trees take the columns as they are. The others need them scaled.
members = [
    ("trees", Classifier()),
    ("linear", make_pipeline(StandardScaler(), LogisticRegression())),
    ("neighbours", make_pipeline(StandardScaler(), KNeighborsClassifier(15))),
]
# The last model learns from each member's predictions for rows that the member did not see.
log_odds = FunctionTransformer(lambda chances: logit(chances.clip(0.001, 0.999)))
stack = StackingClassifier(members, make_pipeline(log_odds, LogisticRegression()))
stack.fit(X_train, y_train)

for name, model in [*stack.named_estimators_.items(), ("stack", stack)]:
    loss, accuracy = log_loss(y_test, model.predict_proba(X_test)), model.score(X_test, y_test)
    print(f"{name:>10}: log loss {loss:.3f}, accuracy {accuracy:.3f}")
