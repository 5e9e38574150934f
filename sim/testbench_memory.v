    // The weight image, at address 0, where the core looks after a reset. Each burst is answered LATENCY cycles
    // after its request, and with the last input, later at random. Set WEIGHTS to run from another folder.
    parameter WEIGHTS = "${weights}";
    localparam IMAGE_BYTES = ${image_bytes}, LATENCY = ${latency}, QUEUE = ${queue};

    reg [63:0] image [0:IMAGE_BYTES/8-1];
    integer file;
    initial begin
        file = $$fopen(WEIGHTS, "rb");
        if (file == 0) $$fatal(1, "FAIL: cannot open %0s", WEIGHTS);
        if ($$fread(image, file) != IMAGE_BYTES) $$fatal(1, "FAIL: %0s is cut short", WEIGHTS);
        $$fclose(file);
    end

    wire [31:0] m_axi_araddr;
    wire [7:0] m_axi_arlen;
    wire [3:0] m_axi_arcache;
    wire [2:0] m_axi_arsize, m_axi_arprot;
    wire [1:0] m_axi_arburst;
    wire m_axi_arid, m_axi_arvalid, m_axi_rready;
    reg [1:0] m_axi_rresp = 0;
    reg m_axi_arready = 1, m_axi_rid = 0, m_axi_rvalid = 0, m_axi_rlast = 0;
    reg [63:0] m_axi_rdata = 0;

    integer first [0:QUEUE-1], length [0:QUEUE-1], due [0:QUEUE-1];
    integer asked = 0, answered = 0, step = 0, lane;
    always @(posedge aclk) if (aresetn) begin
        if (m_axi_arvalid && m_axi_arready) begin
            if (asked - answered == QUEUE) $$fatal(1, "FAIL: more than %0d bursts are outstanding", QUEUE);
            if (m_axi_araddr + 8 * m_axi_arlen >= IMAGE_BYTES) $$fatal(1, "FAIL: a read beyond the image");
            first[asked % QUEUE] <= m_axi_araddr / 8;
            length[asked % QUEUE] <= m_axi_arlen + 1;
            due[asked % QUEUE] <= cycle + LATENCY - 1;
            asked <= asked + 1;
        end
        if (received >= TIMED_WORDS) m_axi_arready <= $$random(seed) % 2 != 0;

        if (!m_axi_rvalid || m_axi_rready) begin
            m_axi_rvalid <= 0;
            if (answered < asked && cycle >= due[answered % QUEUE]
                    && (received < TIMED_WORDS || $$random(seed) % 4 != 0)) begin
                m_axi_rvalid <= 1;
                for (lane = 0; lane < 8; lane = lane + 1)  // $$fread puts a word's first byte at the top
                    m_axi_rdata[8 * lane +: 8] <= image[first[answered % QUEUE] + step][56 - 8 * lane +: 8];
                m_axi_rlast <= step + 1 == length[answered % QUEUE];
                step <= (step + 1) % length[answered % QUEUE];
                if (step + 1 == length[answered % QUEUE]) answered <= answered + 1;
            end
        end
    end

