fn main() {
    panic!("out of packets");
}
