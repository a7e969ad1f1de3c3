from multiprocessing import freeze_support

from pointviewer.cli.main import main

if __name__ == "__main__":
    freeze_support()  # the bundle starts itself again for each worker of a folder job
    main()
