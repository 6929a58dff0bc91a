from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.tree import DecisionTreeClassifier

DEPTH = 6


class Tree(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        self.tree_ = DecisionTreeClassifier(max_depth=DEPTH, random_state=0).fit(X, y)
        return self

    def predict(self, X):
        return self.tree_.predict(X)
