"""install() puts this folder first on sys.path, which processes that multiprocessing spawns inherit."""
