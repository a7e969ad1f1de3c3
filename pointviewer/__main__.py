from pointviewer.cli.main import main

main()
