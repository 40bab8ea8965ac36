"""Linear SVMs in the dual, many small problems at once.

`batch.fit` takes arrays of problems x samples x features, and returns every problem's weights.
`y` is +1 or -1, and `cost` is C times the sample's weight, so a cost of 0 leaves a sample out.

A method that solves a chain of problems writes a team item around the helpers of `dual`, which
start from where the last call ended:

    duals = dual.allocate(backend, y, cost)

    @team_item
    def prefixes(problem, duals, x, scores):  # x: problems x features x padded samples
        for count in range(1, x.shape[1] + 1):
            solve_features(duals, problem, x[problem], count, TOLERANCE)
            ...  # feature f weighs dot(x[problem, f], duals.beta[problem], x.shape[2])

    @team_item
    def eliminate(problem, duals, x):  # the caller has filled duals.gram
        for feature in range(x.shape[1]):
            add_outer(duals.gram[problem], -1.0, x[problem, feature], duals.size[problem])
            solve_gram(duals, problem, TOLERANCE, False)

Import helpers by name, or they are not compiled. With more samples than features and no free
intercept, `kernels.newton` is much quicker.
"""
