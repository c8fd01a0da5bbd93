"""The offline indexer: a corpus and a model in, a new generation out."""
