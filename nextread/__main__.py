from nextread.cli.main import main

main()
