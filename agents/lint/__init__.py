"""The checks of `lint`, which need only a store's records and no test cases."""
