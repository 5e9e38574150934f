# Builds the bitstream, and puts it in ../pynq with its .hwh if it meets timing. For Vivado 2020.2 or later:
#     vivado -mode batch -source build.tcl
# Every path below is relative to this file, so the folder above it can be moved as a whole.

cd [file dirname [info script]]
source settings.tcl
source system.tcl

# An error, where `exit` would close a Vivado that has its window open.
proc fail {args} {
    foreach line $args { puts "ERROR: $line" }
    return -code error "the build stopped"
}

proc find_board_part {board} {
    # In batch mode, Vivado does not look where it downloads boards to.
    set folders [list [pwd]/board_files]
    catch { lappend folders [get_property LOCAL_ROOT_DIR [xhub::get_xstores xilinx_board_store]] }
    set searched [get_param board.repoPaths]
    foreach folder $folders {
        if {[file isdirectory $folder] && $folder ni $searched} { lappend searched $folder }
    }
    set_param board.repoPaths $searched

    set found [get_board_parts -quiet -latest_file_version [dict get $board pattern]]
    if {[llength $found]} { return [lindex [lsort $found] end] }

    set name [dict get $board name]
    set advice [list "Vivado has no board files for the $name."]
    lappend advice "Copy the folder $name from [dict get $board source] into [pwd]/board_files"
    # Each Vivado sees only its own branch of the store.
    set since [dict get $board in_store_since]
    regexp {\d+\.\d+} [version -short] release
    if {$since ne "never" && [package vcompare $release $since] >= 0} {
        lappend advice [format {or, in Vivado's Tcl console, run: %s; %s} \
            {xhub::refresh_catalog [xhub::get_xstores xilinx_board_store]} \
            "xhub::install \[xhub::get_xitems *$name*\]"]
    }
    fail {*}$advice
}

proc complete {run what args} {
    puts "NILM: $what"
    launch_runs $run {*}$args
    # Only some versions raise an error here when the run fails.
    catch { wait_on_run $run }
    if {[get_property PROGRESS [get_runs $run]] ne "100%"} {
        fail "$what failed; see [pwd]/project/nilm.runs/$run/runme.log"
    }
}

proc check_timing_report {report clock_mhz} {
    set channel [open $report]
    set text [read $channel]
    close $channel
    if {![string match "*All user specified timing constraints are met*" $text]} {
        fail "the design misses timing at $clock_mhz MHz, so it gets no bitstream; see [pwd]/$report" \
            "For a slower clock, set clock_mhz in settings.tcl to 1000 over a whole number"
    }
    # Asked for a clock that it cannot make, Vivado silently takes the nearest.
    if {[regexp {clk_fpga_0 +\{[0-9. ]+\} +[0-9.]+ +([0-9.]+)} $text -> timed]
            && abs($timed - $clock_mhz) > 0.001 * $clock_mhz} {
        fail "Vivado timed the design for $timed MHz, and not for the $clock_mhz that it was asked for"
    }
}

proc collect {product destination} {
    file mkdir [file dirname $destination]
    file copy -force $product $destination.partial
    file rename -force $destination.partial $destination
}

if {[file exists project/nilm.xpr]} {
    fail "[pwd]/project is from an earlier run, and may hold your changes; delete it to build again"
}
if {![llength [get_parts -quiet [dict get $board part]]]} {
    fail "Vivado does not have the [dict get $board part]; add the Zynq-7000 devices with its installer"
}
set board_part [find_board_part $board]
if {[regexp {[^-A-Za-z0-9_/:.]} [pwd]]} {
    puts "NILM: Vivado can fail in a path with spaces or unusual characters; if it does, move this build"
}
file delete reports/utilisation.rpt reports/power.rpt reports/timing.rpt ../pynq/nilm.bit ../pynq/nilm.hwh

puts "NILM: making the block design for $board_part"
create_project nilm project -part [dict get $board part]
set_property board_part $board_part [current_project]
set_property target_language Verilog [current_project]
add_files -norecurse $sources
if {[llength $constraints]} { add_files -fileset constrs_1 -norecurse $constraints }
update_compile_order -fileset sources_1

create_bd_design system
make_system $cores $clock_mhz $span
validate_bd_design
save_bd_design

# One synthesis of the whole design needs less memory, and shorter paths, than one for each block.
set_property synth_checkpoint_mode None [get_files system.bd]
generate_target all [get_files system.bd]
make_wrapper -files [get_files system.bd] -top -import
set_property top system_wrapper [current_fileset]
update_compile_order -fileset sources_1

complete synth_1 "synthesis"
complete impl_1 "placing and routing"

open_run impl_1
file mkdir reports
report_utilization -file reports/utilisation.rpt
report_power -file reports/power.rpt
report_timing_summary -file reports/timing.rpt
check_timing_report reports/timing.rpt $clock_mhz

# Only now, so that not even the project holds a bitstream that missed timing.
complete impl_1 "writing the bitstream" -to_step write_bitstream
collect project/nilm.gen/sources_1/bd/system/hw_handoff/system.hwh ../pynq/nilm.hwh
collect project/nilm.runs/impl_1/system_wrapper.bit ../pynq/nilm.bit
