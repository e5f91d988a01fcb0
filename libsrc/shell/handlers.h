/* The functions behind the commands. */
#pragma once

#include "shell/command.h"

/* control.c */
command_function run_attach_or_launch, run_detach, run_run, run_start, run_settle, run_stop;
command_function run_mark, run_scan, run_wait, run_sleep, run_shell, run_status, run_quit;

/* entries.c */
command_function run_list, run_use, run_open, run_save, run_diff;

/* show.c */
command_function run_report, run_table, run_layout, run_export, run_assert;

/* browse.c */
command_function run_browse;

/* help.c and script.c */
command_function run_help, run_source;

#define refuse(err, ...) status_of(fail(err, __VA_ARGS__))
