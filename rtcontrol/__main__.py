from rtcontrol.cli.main import main

main()
