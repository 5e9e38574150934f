# Stands in for Vivado, under tclsh: records each command, and leaves the files that Vivado would.
# It knows nothing of hardware. A command that is not defined here is an error.

set record [open $env(STAND_IN_RECORD) a]
fconfigure $record -buffering line
proc fault {name} { expr {$name in $::env(STAND_IN_FAULTS)} }
proc option {name} { lindex [uplevel {set args}] [lsearch -exact [uplevel {set args}] $name]+1 }
proc leave {path text} {
    file mkdir [file dirname $path]
    set channel [open $path w]
    puts $channel $text
    close $channel
}

# `options` are those that the real command takes and a script may use.
proc command {name options {body {}}} {
    proc $name args [format {
        foreach word $args {
            if {[string match -* $word] && $word ni {%s}} { error "%s has no option $word" }
        }
        puts $::record [join [list %s {*}$args] \t]
        %s
    } $options $name $name $body]
}

foreach {name options} {
    apply_bd_automation {-rule -config}
    assign_bd_address {-offset -range -target_address_space}
    close_hw_manager {} connect_bd_intf_net {} connect_bd_net {} connect_hw_server {}
    create_bd_cell {-type -vlnv -reference} create_bd_port -dir set_false_path {-from -to}
    current_hw_device {} open_hw_manager {} open_run {} save_bd_design {} validate_bd_design {}
    update_compile_order -fileset
} { command $name $options }

# Objects are their names, with their kind in front.
foreach {name kind} {
    get_bd_addr_segs segment get_bd_addr_spaces space get_bd_cells cell get_bd_intf_pins bus get_bd_pins pin
    get_bd_ports port get_ports port get_runs run xhub::get_xstores store
} {
    namespace eval xhub {}
    command $name {} "return $kind:\$args"
}
command current_project {} { return project }
command current_fileset {} { return fileset }
command get_files {} { if {$args ne "$::design.bd"} { error "no file $args" }; return file:$args }

command version -short { expr {[fault old] ? "2021.2.1" : "2022.1_AR1"} }

set repositories {}
command get_param {} { return $::repositories }
command set_param {} { set ::repositories [lindex $args 1] }
command get_parts -quiet { if {![fault no_devices]} { lindex $args end } }
command get_board_parts {-quiet -latest_file_version} {
    if {[fault no_board_files] && ![string match *board_files* $::repositories]} return
    lsearch -all -inline {
        www.digilentinc.com:pynq-z1:part0:1.0 tul.com.tw:pynq-z2:part0:1.0
        digilentinc.com:arty-z7-10:part0:1.1 digilentinc.com:arty-z7-20:part0:1.1
        digilentinc.com:zybo-z7-10:part0:1.2 digilentinc.com:zybo-z7-20:part0:1.2
        digilentinc.com:cora-z7-07s:part0:1.1 digilentinc.com:cora-z7-10:part0:1.1
        em.avnet.com:zed:part0:1.4 em.avnet.com:microzed_7020:part0:1.1
    } [lindex $args end]
}

# The processor makes the clock that is nearest to the one that it is asked for.
command set_property -dict {
    set ::properties([lindex $args 0]) [lindex $args 1]
    if {[regexp {PCW_FPGA0_PERIPHERAL_FREQMHZ (\S+)} [lindex $args 1] -> asked]} {
        set ::divisor [expr {round(double($::env(STAND_IN_PLL)) / $asked)}]
        set ::mhz [expr {double($::env(STAND_IN_PLL)) / $::divisor}]
    }
}
command get_property {} {
    switch [lindex $args 0] {
        PROGRESS { expr {[lindex $args 1] in $::finished ? "100%" : "0%"} }
        LOCAL_ROOT_DIR { return no-store }
        default { error "no property $args" }
    }
}

command create_project -part {
    set ::project [lindex $args 1]/[lindex $args 0]
    leave $::project.xpr project
}
command add_files {-norecurse -fileset} {
    foreach path [lindex $args end] {
        if {![file isfile $path]} { error "no file $path" }
        if {[option -fileset] eq "constrs_1"} { source $path }
    }
}
command create_bd_design {} { set ::design $args }
command generate_target {} {
    leave $::project.gen/sources_1/bd/$::design/hw_handoff/$::design.hwh [format {
<PARAMETER NAME="PCW_ACT_FPGA0_PERIPHERAL_FREQMHZ" VALUE="%f"/>
<PARAMETER NAME="PCW_FCLK0_PERIPHERAL_DIVISOR0" VALUE="%d"/>
<PARAMETER NAME="PCW_FCLK0_PERIPHERAL_DIVISOR1" VALUE="1"/>} $::mhz $::divisor]
}
command make_wrapper {-files -top -import} { set ::wrapper ${::design}_wrapper }

set finished {}
command launch_runs -to_step {
    set run [lindex $args 0]
    if {[fault $run] || [fault $run@[expr {int($::mhz)}]]} return
    if {$::properties(top) ne $::wrapper} { error "no module $::properties(top)" }
    if {"write_bitstream" in $args} { leave $::project.runs/$run/$::wrapper.bit [format "for %.3f MHz" $::mhz] }
    lappend ::finished run:$run
}
command wait_on_run {} {
    if {[fault $args]} {
        puts "ERROR: \[Stand-in 1-1\] $args went wrong"
        if {[fault raises]} { error "'wait_on_runs' failed due to earlier errors." }
    }
}

command report_utilization -file {
    leave [option -file] {
|        Site Type        |  Used | Fixed | Prohibited | Available | Util% |
| Slice LUTs              | 12345 |     0 |          0 |     53200 | 23.20 |
|   LUT as Logic          | 11000 |     0 |          0 |     53200 | 20.68 |
| Slice Registers         | 15000 |     0 |          0 |    106400 | 14.10 |
| Block RAM Tile |  26.5 |     0 |          0 |       140 | 18.93 |
| DSPs           |  115 |     0 |          0 |       220 | 52.27 |}
}
command report_power -file { leave [option -file] {| Total On-Chip Power (W)  | 1.875        |} }
command report_timing_summary -file {
    # Like a real tool, it stops improving a design that meets timing.
    set period [expr {1000 / $::mhz}]
    set setup [expr {[fault setup] ? -0.412 : min(0.634, $period - $::env(STAND_IN_PATH_NS))}]
    set met [expr {$setup >= 0 && ![fault hold]}]
    leave [option -file] [format {
    WNS(ns)  TNS(ns)  TNS Failing Endpoints  TNS Total Endpoints  WHS(ns)  THS(ns)  THS Failing Endpoints ...
    -------  -------  ---------------------  -------------------  -------  -------  ---------------------
     %.3f    0.000   0   40000   %s    0.000   0   40000   3.750   0.000   0   16000

Clock       Waveform(ns)       Period(ns)      Frequency(MHz)
-----       ------------       ----------      --------------
clk_fpga_0  {0.000 %.3f}      %.3f          %.3f

%s} $setup [expr {[fault hold] ? "-0.021" : "0.018"}] [expr {$period / 2}] $period $::mhz \
        [expr {$met ? "All user specified timing constraints are met." : "Timing constraints are not met."}]]
}

# Each cable is named after the FPGA on it, or is `off`.
set opened {}
command get_hw_targets -quiet { return $::env(STAND_IN_CABLES) }
command open_hw_target {} {
    if {$::opened ne ""} { error "$::opened is still open" }
    set ::opened $args
    if {$args eq "off"} { error "no devices detected" }
}
command close_hw_target {} { set ::opened {} }
command get_hw_devices -quiet { lsearch -all -inline [list arm_dap_0 ${::opened}_1] [lindex $args end] }
command program_hw_devices {} { file copy -force $::properties(PROGRAM.FILE) $::env(STAND_IN_RECORD).$args }

set args $argv
if {[option -mode] ne "batch"} { error "a window would open" }
if {[catch { source [option -source] } message]} {
    puts $message
    exit 1
}
