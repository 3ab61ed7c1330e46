from egocast.cli.main import main

main()
