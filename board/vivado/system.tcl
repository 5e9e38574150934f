# The block design. The processor reaches every register through GP0, and each core's DMA reaches the
# memory through HP0. A core that streams its weights reads them through HP2. A live core has
# pins and no DMA. All of it runs on one clock.

# Without a version in its name, Vivado takes the IP from its own catalogue.
proc add_ip {type name} {
    create_bd_cell -type ip -vlnv xilinx.com:ip:$type $name
}

proc configure {cell settings} {
    set properties {}
    foreach {key value} $settings { lappend properties CONFIG.$key $value }
    set_property -dict $properties [get_bd_cells $cell]
}

proc connect_bus {master slave} {
    connect_bd_intf_net [get_bd_intf_pins $master] [get_bd_intf_pins $slave]
}

proc drive {source args} {
    foreach pin $args { connect_bd_net [get_bd_pins $source] [get_bd_pins $pin] }
}

proc drive_clock {args} { drive ps7/FCLK_CLK0 {*}$args }
proc drive_reset {args} { drive resets/peripheral_aresetn {*}$args }

proc map_address {space segment args} {
    assign_bd_address {*}$args -target_address_space [get_bd_addr_spaces $space] [get_bd_addr_segs $segment]
}

proc add_processor {clock_mhz} {
    add_ip processing_system7 ps7
    apply_bd_automation -rule xilinx.com:bd_rule:processing_system7 \
        -config {make_external "FIXED_IO, DDR" apply_board_preset "1" Master "Disable" Slave "Disable"} \
        [get_bd_cells ps7]
    # A board's preset may turn on other ports, whose clocks would be left unconnected.
    configure ps7 [list \
        PCW_USE_M_AXI_GP0 1 PCW_USE_M_AXI_GP1 0 PCW_USE_S_AXI_GP0 0 PCW_USE_S_AXI_GP1 0 PCW_USE_S_AXI_ACP 0 \
        PCW_USE_S_AXI_HP0 0 PCW_USE_S_AXI_HP1 0 PCW_USE_S_AXI_HP2 0 PCW_USE_S_AXI_HP3 0 \
        PCW_EN_CLK0_PORT 1 PCW_EN_RST0_PORT 1 PCW_FPGA0_PERIPHERAL_FREQMHZ $clock_mhz]

    add_ip proc_sys_reset resets
    drive ps7/FCLK_RESET0_N resets/ext_reset_in
    drive_clock ps7/M_AXI_GP0_ACLK resets/slowest_sync_clk
}

# SmartConnect would do the same in thousands more LUTs, which the 7010 cannot spare.
proc add_interconnect {name masters slaves} {
    add_ip axi_interconnect $name
    configure $name [list NUM_SI [llength $masters] NUM_MI [llength $slaves]]
    drive_clock $name/ACLK
    drive resets/interconnect_aresetn $name/ARESETN
    foreach side {S M} buses [list $masters $slaves] {
        for {set n 0} {$n < [llength $buses]} {incr n} {
            set port [format %s/%s%02d $name $side $n]
            connect_bus [lindex $buses $n] ${port}_AXI
            drive_clock ${port}_ACLK
            drive_reset ${port}_ARESETN
        }
    }
}

proc add_pins {name pins} {
    dict for {pin direction} $pins {
        create_bd_port -dir $direction $pin
        connect_bd_net [get_bd_pins $name/$pin] [get_bd_ports $pin]
    }
}

proc add_dma {name core} {
    set dma ${name}_dma
    add_ip axi_dma $dma
    # The length register is 14 bits unless told, which is too few for one window of samples.
    configure $dma [list \
        c_include_sg 0 c_sg_include_stscntrl_strm 0 c_sg_length_width [dict get $core length_bits] \
        c_m_axi_mm2s_data_width 64 c_m_axi_s2mm_data_width 64 \
        c_m_axis_mm2s_tdata_width [expr {8 * [dict get $core dma_bytes]}]]
    drive_clock $dma/s_axi_lite_aclk $dma/m_axi_mm2s_aclk $dma/m_axi_s2mm_aclk
    drive_reset $dma/axi_resetn

    set stream $dma/M_AXIS_MM2S
    if {[dict get $core dma_bytes] != [dict get $core input_bytes]} {
        set converter ${name}_width
        add_ip axis_dwidth_converter $converter
        configure $converter [list \
            S_TDATA_NUM_BYTES [dict get $core dma_bytes] M_TDATA_NUM_BYTES [dict get $core input_bytes]]
        drive_clock $converter/aclk
        # The DMA's own reset also clears what a failed transfer left in the converter.
        drive $dma/mm2s_prmry_reset_out_n $converter/aresetn
        connect_bus $stream $converter/S_AXIS
        set stream $converter/M_AXIS
    }
    connect_bus $stream $name/s_axis
    connect_bus $name/m_axis $dma/S_AXIS_S2MM
}

# An HP port stays 64 bits wide, as PYNQ's boot code sets it: loading a bitstream does not change that.
proc add_memory_port {port interconnect masters} {
    configure ps7 [list PCW_USE_S_AXI_$port 1 PCW_S_AXI_${port}_DATA_WIDTH 64]
    drive_clock ps7/S_AXI_${port}_ACLK
    add_interconnect $interconnect $masters ps7/S_AXI_$port
}

# HP2, because HP1 would share its port of the memory controller with the DMAs.
# The interconnect turns the core's AXI4 into the port's AXI3.
proc add_weights_port {name} {
    add_memory_port HP2 weights $name/m_axi
    map_address $name/m_axi ps7/S_AXI_HP2/HP2_DDR_LOWOCM
}

proc make_system {cores clock_mhz span} {
    add_processor $clock_mhz
    set movers {}
    dict for {name core} $cores {
        create_bd_cell -type module -reference [dict get $core module] $name
        drive_clock $name/aclk
        drive_reset $name/aresetn
        lappend registers $name/s_axil
        if {[dict exists $core pins]} {
            add_pins $name [dict get $core pins]
        } else {
            add_dma $name $core
            lappend registers ${name}_dma/S_AXI_LITE
            lappend movers ${name}_dma/M_AXI_MM2S ${name}_dma/M_AXI_S2MM
        }
    }
    add_interconnect control ps7/M_AXI_GP0 $registers
    if {[llength $movers]} { add_memory_port HP0 memory $movers }

    dict for {name core} $cores {
        map_address ps7/Data $name/s_axil/reg0 -offset [dict get $core registers] -range $span
        if {[dict exists $core pins]} continue
        map_address ps7/Data ${name}_dma/S_AXI_LITE/Reg -offset [dict get $core dma] -range $span
        map_address ${name}_dma/Data_MM2S ps7/S_AXI_HP0/HP0_DDR_LOWOCM
        map_address ${name}_dma/Data_S2MM ps7/S_AXI_HP0/HP0_DDR_LOWOCM
        if {[dict get $core reads_memory]} { add_weights_port $name }
    }
}
