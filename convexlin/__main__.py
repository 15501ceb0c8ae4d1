from convexlin.cli.app import main

main()
