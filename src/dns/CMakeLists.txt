twill_add_addon(dns NEEDS "libcares >= 1.16" DESCRIPTION "Name lookups for twill, on c-ares")
