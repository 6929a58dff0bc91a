"""A pytest plug-in that puts our estimators in the place of scikit-learn's, for its own tests."""

from sklearn import kernel_ridge, svm

from marginlab import solvers

for name in ("SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM"):
    setattr(svm, name, getattr(solvers, name))
kernel_ridge.KernelRidge = solvers.KernelRidge
