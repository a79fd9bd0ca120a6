from wardlight.cli import main

main()
