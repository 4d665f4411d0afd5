infinirt_test(settings SOURCES settings.c)
