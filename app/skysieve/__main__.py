from skysieve.site.cli import main

main()
