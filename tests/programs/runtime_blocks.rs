// Uses the parts of Rust's runtime that keep memory to the end. With an argument it also leaks.
fn main() {
    let mut line = String::new();
    std::io::stdin().read_line(&mut line).unwrap();
    std::thread::spawn(move || println!("hello {line}")).join().unwrap();
    println!("{:?}", std::thread::current().name());
    if std::env::args().count() > 1 {
        let block = vec![1u8; 100].leak();
        // Or the optimiser drops the block. black_box would need Rust 1.66.
        unsafe { std::ptr::write_volatile(block.as_mut_ptr(), 2) };
    }
}
